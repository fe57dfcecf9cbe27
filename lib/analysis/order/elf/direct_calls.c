#include "lib/analysis/order/elf/direct_calls.h"

#include <string.h>

#include "lib/symbols/plt.h"

#define CALL_OPCODE 0xe8
#define JUMP_OPCODE 0xe9
#define CALL_BYTES 5

/*
 * Tells whether the five bytes at `at` end a call or jump through DISTANCE(%rip), as -fno-plt
 * makes.
 */
static gboolean goes_through_slot(const uint8_t *code, uint64_t at)
{
    return at > 0 && code[at - 1] == 0xff && (code[at] == 0x15 || code[at] == 0x25);
}

static void read_function(GArray *calls, const PgPieces *pieces, GHashTable *plt, uint32_t caller,
                          const uint8_t *code)
{
    const PgPiece *piece = pg_piece(pieces, caller);
    for (uint64_t at = 0; at + CALL_BYTES <= piece->size_bytes; at++) {
        if (code[at] != CALL_OPCODE && code[at] != JUMP_OPCODE && !goes_through_slot(code, at))
            continue;
        int32_t distance;
        memcpy(&distance, code + at + 1, sizeof distance);
        uint64_t target = piece->address + at + CALL_BYTES + (int64_t)GINT32_FROM_LE(distance);
        const uint64_t *exported = g_hash_table_lookup(plt, &target);
        target = exported ? *exported : target;
        if (target - piece->address < piece->size_bytes)
            continue;
        uint32_t callee = pg_pieces_search(pieces, target);
        if (callee < pieces->pieces->len && pg_piece(pieces, callee)->address == target &&
            pg_piece(pieces, callee)->area == PG_AREA_TEXT)
            g_array_append_vals(calls, &(PgDirectCall){caller, callee}, 1);
    }
}

static void read_section(GArray *calls, const PgPieces *pieces, GHashTable *plt, Elf_Scn *section)
{
    GElf_Shdr header;
    if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_EXECINSTR))
        return;
    const Elf_Data *code = elf_getdata(section, NULL);
    if (!code || !code->d_buf)
        return;
    for (guint i = pg_pieces_search(pieces, header.sh_addr); i < pieces->pieces->len; i++) {
        uint64_t offset = pg_piece(pieces, i)->address - header.sh_addr;
        if (offset > code->d_size || pg_piece(pieces, i)->size_bytes > code->d_size - offset)
            break;
        read_function(calls, pieces, plt, i, (const uint8_t *)code->d_buf + offset);
    }
}

GArray *pg_direct_calls_read(const PgPieces *pieces)
{
    GArray *calls = g_array_new(FALSE, FALSE, sizeof(PgDirectCall));
    g_autoptr(Elf) elf = pg_elf_open(pieces->identity->path, NULL);
    GElf_Ehdr file;
    if (!elf || !gelf_getehdr(elf, &file) ||
        (file.e_machine != EM_X86_64 && file.e_machine != EM_386))
        return calls;
    g_autoptr(GHashTable) plt = pg_plt_read_targets(elf);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        read_section(calls, pieces, plt, section);
    return calls;
}
