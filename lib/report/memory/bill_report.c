#include "lib/report/memory/bill_report.h"

#include "lib/report/memory/story.h"

#define SHOWN_FILES 8

static const struct {
    const char *key;
    const char *words;
} PARTS[PG_BILL_PART_COUNT] = {
    [PG_BILL_PROCESSES] = {"process_bytes", "The processes' anonymous memory"},
    [PG_BILL_MAPPED_FILES] = {"mapped_file_bytes", "Page cache that they map"},
    [PG_BILL_CACHED_FILES] = {"cached_file_bytes", "Page cache that they do not map"},
    [PG_BILL_SHARED_MEMORY] = {"shared_memory_bytes", "Shared memory and tmpfs"},
    [PG_BILL_PAGE_TABLES] = {"page_table_bytes", "Page tables"},
    [PG_BILL_KERNEL] = {"kernel_bytes", "The kernel's slabs, stacks and more"},
    [PG_BILL_SOCKETS] = {"socket_bytes", "Buffers of sockets"},
    [PG_BILL_SWAP_CACHE] = {"swap_cache_bytes", "The swap cache"},
};

static void put_part(PgDocument *document, const PgBill *bill, PgValue size, const char *words)
{
    pg_put_row(document);
    pg_put(document, NULL, "Charged", size);
    pg_put(document, NULL, "Share",
           pg_if(size.sign != '-', pg_share(size.number, bill->current_bytes)));
    pg_put(document, NULL, "For", pg_text(words));
}

static void put_parts(PgDocument *document, const PgModel *model, const PgBill *bill)
{
    PgValue rest = pg_growth(pg_size(bill->explained_bytes), pg_size(bill->current_bytes));
    rest.sign = rest.sign == '-' ? '-' : 0;
    PG_PUT_TABLE (document, .title = PG_PHRASE("The bill of {} at {}", pg_text(bill->cgroup),
                                               pg_moment(model, bill->time_ns))) {
        for (PgBillPart part = 0; part < PG_BILL_PART_COUNT; part++)
            if (bill->parts[part])
                put_part(document, bill, pg_size(bill->parts[part]), PARTS[part].words);
        put_part(document, bill, rest, "The remainder");
        put_part(document, bill, pg_size(bill->current_bytes), "All of memory.current");
    }
    if (bill->elsewhere_bytes)
        pg_put_prose(
            document, PG_PROSE_REMARK,
            PG_PHRASE("The processes also map {} of files that other cgroups are charged for.",
                      pg_size(bill->elsewhere_bytes)));
    /* The kernel does not move what a process has to the cgroup that it joins. */
    uint64_t process_bytes = bill->parts[PG_BILL_PROCESSES];
    if (process_bytes > bill->anonymous_bytes + bill->current_bytes / 50)
        pg_put_prose(document, PG_PROSE_REMARK,
                     PG_PHRASE("The kernel counts only {} of anonymous memory here. What a process "
                               "had before it joined the cgroup is still charged to its old one.",
                               pg_size(bill->anonymous_bytes)));
}

static void put_files(PgDocument *document, const GArray *files)
{
    size_t room = pg_document_row_room(document, SHOWN_FILES);
    PG_PUT_TABLE (document, .key = "files", .title = pg_text("Files on the bill"), .max_rows = room,
                  .note = pg_if(files->len > room,
                                PG_PHRASE("top {} of {}", pg_count(room), pg_count(files->len)))) {
        for (guint i = 0; i < files->len; i++) {
            const PgBilledFile *file = &g_array_index(files, PgBilledFile, i);
            pg_put_row(document);
            pg_put(document, "size_bytes", "Charged", pg_size(file->size_bytes));
            pg_put(document, "mapped_bytes", "Mapped", pg_quiet(pg_size(file->mapped_bytes)));
            pg_put(document, "shared_memory", NULL, pg_flag(file->is_shared_memory));
            pg_put(document, NULL, "As",
                   pg_text(file->is_shared_memory ? "shared memory" : "page cache"));
            pg_put(document, "file", "File", pg_name(pg_text(file->path)));
        }
    }
}

void pg_put_bill(PgDocument *document, const PgModel *model, const PgBill *bill)
{
    if (!bill) {
        pg_put(document, "bill", NULL, pg_text(NULL));
        return;
    }
    pg_put_object(document, "bill");
    pg_put(document, "cgroup", NULL, pg_text(bill->cgroup));
    pg_put(document, "time_ns", NULL, pg_time(bill->time_ns));
    pg_put(document, "current_bytes", NULL, pg_size(bill->current_bytes));
    pg_put(document, "explained_bytes", NULL, pg_size(bill->explained_bytes));
    pg_put(document, "remainder_bytes", NULL,
           pg_size(bill->current_bytes - MIN(bill->explained_bytes, bill->current_bytes)));
    for (PgBillPart part = 0; part < PG_BILL_PART_COUNT; part++)
        pg_put(document, PARTS[part].key, NULL, pg_size(bill->parts[part]));
    pg_put(document, "charged_elsewhere_bytes", NULL, pg_size(bill->elsewhere_bytes));
    if (document->is_for_people)
        put_parts(document, model, bill);
    put_files(document, bill->files);
    pg_put_end(document);
}
