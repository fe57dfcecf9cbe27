#include "lib/analysis/order/elf/seams.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <string.h>

#include "lib/symbols/elf_file.h"

/*
 * What a linker puts between two sections of x86 code. Within a section, the assembler pads with
 * no-ops.
 */
typedef enum {
    FILL_TRAPS,     /* lld and mold: 0xcc or 0 */
    FILL_GOLD,      /* one no-op of up to 15 bytes */
    FILL_BFD,       /* no-ops of up to 10 bytes, where the GNU assembler's have up to 11 */
    FILL_LIKE_LLVM, /* FILL_BFD's no-ops, in a file with code from LLVM, which pads alike */
} Fill;

static gboolean mentions(const Elf_Data *comment, const char *word)
{
    return comment && memmem(comment->d_buf, comment->d_size, word, strlen(word));
}

static Fill find_fill(Elf *elf)
{
    const Elf_Data *comment = pg_elf_section_data(elf, ".comment");
    if (mentions(comment, "LLD ") || mentions(comment, "mold "))
        return FILL_TRAPS;
    if (pg_elf_section_data(elf, ".note.gnu.gold-version"))
        return FILL_GOLD;
    gboolean only_gcc = comment && !mentions(comment, "clang") && !mentions(comment, "rustc");
    return only_gcc ? FILL_BFD : FILL_LIKE_LLVM;
}

static PgSeam judge_padding(const uint8_t *bytes, size_t count, Fill fill)
{
    if ((bytes[0] == 0xcc || bytes[0] == 0) && memcmp(bytes, bytes + 1, count - 1) == 0)
        return PG_SEAM_APART;
    if (fill == FILL_TRAPS)
        return bytes[count - 1] == 0xcc ? PG_SEAM_APART : PG_SEAM_JOINED;
    if (count < (fill == FILL_GOLD ? 12 : 11) || count > 15 || bytes[0] != 0x66)
        return PG_SEAM_UNKNOWN;
    if (fill == FILL_GOLD)
        return bytes[2] == 0x66 ? PG_SEAM_APART : PG_SEAM_JOINED;
    if (bytes[1] == 0x66)
        return PG_SEAM_JOINED;
    return fill == FILL_BFD ? PG_SEAM_APART : PG_SEAM_UNKNOWN;
}

static void read_padding(PgPieces *pieces, Elf *elf, Elf_Scn *section, Fill fill)
{
    GElf_Shdr header;
    GElf_Ehdr file;
    if (!gelf_getehdr(elf, &file) || (file.e_machine != EM_X86_64 && file.e_machine != EM_386) ||
        !gelf_getshdr(section, &header) || !(header.sh_flags & SHF_EXECINSTR))
        return;
    const Elf_Data *code = elf_getdata(section, NULL);
    if (!code || !code->d_buf)
        return;
    for (guint i = pg_pieces_search(pieces, header.sh_addr) + 1; i < pieces->pieces->len; i++) {
        const PgPiece *before = pg_piece(pieces, i - 1);
        PgPiece *piece = pg_piece(pieces, i);
        if (piece->address - header.sh_addr >= code->d_size)
            break;
        uint64_t end = before->address + before->size_bytes;
        if (before->sizeless)
            piece->seam = piece->sizeless ? PG_SEAM_JOINED : PG_SEAM_UNKNOWN;
        else if (end < piece->address && before->address + before->padded_bytes == piece->address)
            piece->seam = judge_padding((const uint8_t *)code->d_buf + (end - header.sh_addr),
                                        piece->address - end, fill);
    }
}

static void mark_range(PgPieces *pieces, uint64_t start, uint64_t end)
{
    /* The range of a section that the linker dropped starts at 0, where no piece does. */
    guint i = pg_pieces_search(pieces, start);
    if (i == pieces->pieces->len || pg_piece(pieces, i)->address != start || start >= end)
        return;
    pg_piece(pieces, i)->seam = PG_SEAM_APART;
    for (i++; i < pieces->pieces->len; i++) {
        gboolean inside = pg_piece(pieces, i)->address < end;
        pg_piece(pieces, i)->seam = inside ? PG_SEAM_JOINED : PG_SEAM_APART;
        if (!inside)
            break;
    }
}

static void read_units(PgPieces *pieces, Dwarf *dwarf)
{
    gboolean has_flags = FALSE;
    gboolean has_data_sections = FALSE;
    Dwarf_Die die;
    for (Dwarf_CU *unit = NULL; dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;) {
        Dwarf_Addr base;
        Dwarf_Addr start;
        Dwarf_Addr end;
        for (ptrdiff_t at = 0; (at = dwarf_ranges(&die, at, &base, &start, &end)) > 0;)
            mark_range(pieces, start, end);

        /* GCC lists its flags in the producer attribute. */
        Dwarf_Attribute attribute;
        const char *producer = dwarf_formstring(dwarf_attr(&die, DW_AT_producer, &attribute));
        has_flags |= producer && strstr(producer, " -ffunction-sections");
        has_data_sections |= producer && strstr(producer, " -fdata-sections");
    }
    pieces->lacks_data_sections = has_flags && !has_data_sections;
}

/*
 * Gives each unknown seam the value of the known seams around it, since an object file is compiled
 * in one way throughout.
 */
static void spread(PgPieces *pieces)
{
    PgSeam before = PG_SEAM_UNKNOWN;
    for (guint first = 0, i = 0; i <= pieces->pieces->len; i++) {
        const PgPiece *piece = i < pieces->pieces->len ? pg_piece(pieces, i) : NULL;
        gboolean is_code = piece && piece->area == PG_AREA_TEXT && !piece->sizeless;
        if (is_code && piece->seam == PG_SEAM_UNKNOWN)
            continue;
        PgSeam after = is_code ? piece->seam : PG_SEAM_UNKNOWN;
        PgSeam guess = before == PG_SEAM_APART || after == PG_SEAM_UNKNOWN ? before : after;
        for (; first < i; first++)
            pg_piece(pieces, first)->seam = guess;
        first = i + 1;
        before = after;
    }
}

void pg_seams_find(PgPieces *pieces, Elf *elf, Elf *debug)
{
    Fill fill = find_fill(pg_elf_section_data(elf, ".comment") ? elf : debug);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        read_padding(pieces, elf, section, fill);
    Dwarf *dwarf = dwarf_begin_elf(debug, DWARF_C_READ, NULL);
    if (dwarf)
        read_units(pieces, dwarf);
    dwarf_end(dwarf);
    spread(pieces);
}
