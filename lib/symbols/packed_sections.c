#include "lib/symbols/packed_sections.h"

#include <lzma.h>
#include <zstd.h>

#define COMPRESSED_WITH_ZSTD 2 /* ELFCOMPRESS_ZSTD, which glibc has from version 2.37 */

/* A recorder reads whatever binary a process maps, so a small one must not cost it much memory. */
#define MAX_MINI_DEBUG_INFO_BYTES (256u << 20)

GBytes *pg_sections_unpack_mini_debug_info(Elf *elf)
{
    const Elf_Data *packed = pg_elf_section_data(elf, ".gnu_debugdata");
    lzma_stream stream = LZMA_STREAM_INIT;
    if (!packed || lzma_stream_decoder(&stream, MAX_MINI_DEBUG_INFO_BYTES, 0) != LZMA_OK)
        return NULL;
    stream.next_in = packed->d_buf;
    stream.avail_in = packed->d_size;
    g_autoptr(GByteArray) content = g_byte_array_new();
    lzma_ret result = LZMA_OK;
    while (result == LZMA_OK && content->len < MAX_MINI_DEBUG_INFO_BYTES) {
        uint8_t chunk[1 << 14];
        stream.next_out = chunk;
        stream.avail_out = sizeof chunk;
        result = lzma_code(&stream, LZMA_FINISH);
        g_byte_array_append(content, chunk, sizeof chunk - stream.avail_out);
    }
    lzma_end(&stream);
    return result == LZMA_STREAM_END ? g_byte_array_free_to_bytes(g_steal_pointer(&content)) : NULL;
}

GPtrArray *pg_sections_unpack(Elf *elf)
{
    GPtrArray *memory = g_ptr_array_new_with_free_func(g_free);
    size_t head_bytes = gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        GElf_Chdr head;
        if (!gelf_getshdr(section, &header) || !gelf_getchdr(section, &head) ||
            elf_compress(section, 0, 0) >= 0 || head.ch_type != COMPRESSED_WITH_ZSTD)
            continue;
        Elf_Data *data = elf_getdata(section, NULL);
        g_autofree void *content = g_try_malloc(head.ch_size);
        if (!content || ZSTD_decompress(content, head.ch_size, (char *)data->d_buf + head_bytes,
                                        data->d_size - head_bytes) != head.ch_size)
            continue;
        data->d_buf = content;
        data->d_size = header.sh_size = head.ch_size;
        data->d_type = ELF_T_BYTE;
        header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
        gelf_update_shdr(section, &header);
        g_ptr_array_add(memory, g_steal_pointer(&content));
    }
    return memory;
}
