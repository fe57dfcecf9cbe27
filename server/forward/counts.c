#include "server/forward/counts.h"

#include "lib/base/error.h"
#include "lib/clickhouse/binary.h"

#define NS_PER_MINUTE UINT64_C(60000000000)

/* An insert ends long before this, unless one batch has thousands of minutes or very long names. */
#define MAX_BYTES (256u << 20)

struct Site {
    uint64_t id;
    Counts counts;
    gboolean is_open; /* the site has counts in the present minute */
    size_t names_bytes;
    char names[]; /* the four SiteNames, encoded as RowBinary */
};

struct CountRows {
    GString *encoded;
    uint16_t day;
    uint64_t insert_id;
    gboolean has_overflowed;

    /* These fields belong to the run whose rows are being added. */
    uint64_t copy;
    const GString *origin;
    GHashTable *sites;
    size_t site_bytes;
    uint32_t minute; /* since 1970 */
    GPtrArray *open; /* Site */
    GString *names;  /* the encoded names of the site that is being looked for */
};

const SiteNames no_names = {"", "", "", ""};

static guint site_hash(const void *site)
{
    return site_id(site);
}

static gboolean site_equal(const void *one, const void *other)
{
    const Site *a = one;
    const Site *b = other;
    return a->names_bytes == b->names_bytes && memcmp(a->names, b->names, a->names_bytes) == 0;
}

CountRows *count_rows_new(void)
{
    CountRows *rows = g_new(CountRows, 1);
    *rows = (CountRows){.encoded = g_string_new(NULL),
                        .sites = g_hash_table_new_full(site_hash, site_equal, g_free, NULL),
                        .open = g_ptr_array_new(),
                        .names = g_string_new(NULL)};
    return rows;
}

void count_rows_free(CountRows *rows)
{
    g_string_free(rows->encoded, TRUE);
    g_hash_table_unref(rows->sites);
    g_ptr_array_unref(rows->open);
    g_string_free(rows->names, TRUE);
    g_free(rows);
}

void count_rows_start(CountRows *rows, uint16_t day, uint64_t insert_id)
{
    if (rows->has_overflowed) {
        g_string_free(rows->encoded, TRUE);
        rows->encoded = g_string_new(NULL);
    }
    g_string_truncate(rows->encoded, 0);
    rows->day = day;
    rows->insert_id = insert_id;
    rows->has_overflowed = FALSE;
}

void count_rows_begin_run(CountRows *rows, uint64_t copy, const GString *origin)
{
    rows->copy = copy;
    rows->origin = origin;
}

static void put_row(CountRows *rows, const Site *site)
{
    GString *bytes = rows->encoded;
    const PgCounts *counts = &site->counts.events;
    PG_BINARY_PUT(bytes, uint16_t, rows->day);
    PG_BINARY_PUT(bytes, uint64_t, rows->insert_id);
    PG_BINARY_PUT(bytes, uint64_t, rows->copy);
    PG_BINARY_PUT(bytes, uint32_t, rows->minute * 60);
    PG_BINARY_PUT(bytes, uint64_t, site->id);
    g_string_append_len(bytes, rows->origin->str, rows->origin->len);
    g_string_append_len(bytes, site->names, site->names_bytes);
    const uint64_t numbers[] = {counts->touches,    counts->minor_faults,  counts->major_faults,
                                counts->latency_ns, counts->swap_refaults, counts->swap_outs,
                                site->counts.lost};
    g_string_append_len(bytes, (const char *)numbers, sizeof numbers);
}

static void end_minute(CountRows *rows)
{
    for (guint i = 0; i < rows->open->len; i++) {
        Site *site = rows->open->pdata[i];
        put_row(rows, site);
        site->counts = (Counts){0};
        site->is_open = FALSE;
    }
    g_ptr_array_set_size(rows->open, 0);
}

void count_rows_end_run(CountRows *rows)
{
    end_minute(rows);
    g_hash_table_remove_all(rows->sites);
    rows->site_bytes = 0;
}

static gboolean has_room(CountRows *rows)
{
    if (!rows->has_overflowed && count_rows_bytes(rows) >= MAX_BYTES) {
        rows->has_overflowed = TRUE;
        pg_say("an insert's counts pass the limit of %u MiB, so the rest of its last batch is "
               "forwarded with no new names, as if in one minute",
               MAX_BYTES >> 20);
    }
    return !rows->has_overflowed;
}

/* Returns the FNV-1a hash of the bytes. */
static uint64_t hash_of(const GString *bytes)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < bytes->len; i++)
        hash = (hash ^ (guchar)bytes->str[i]) * UINT64_C(0x100000001b3);
    return hash;
}

Site *count_rows_site(CountRows *rows, const SiteNames *names)
{
    GString *bytes = g_string_truncate(rows->names, 0);
    pg_binary_put_text(bytes, names->program);
    pg_binary_put_text(bytes, names->file);
    pg_binary_put_text(bytes, names->function);
    pg_binary_put_text(bytes, names->object);
    g_autofree Site *site = g_malloc(sizeof(Site) + bytes->len);
    *site = (Site){.id = hash_of(bytes), .names_bytes = bytes->len};
    memcpy(site->names, bytes->str, bytes->len);
    Site *known = g_hash_table_lookup(rows->sites, site);
    if (known)
        return known;
    if (names != &no_names && !has_room(rows))
        return count_rows_site(rows, &no_names);
    /* The sum includes room for the site's next row, since nothing can refuse that row later. */
    rows->site_bytes += sizeof(Site) + rows->origin->len + bytes->len;
    g_hash_table_add(rows->sites, site);
    return g_steal_pointer(&site);
}

uint64_t site_id(const Site *site)
{
    return site->id;
}

Counts *count_rows_at(CountRows *rows, Site *site, uint64_t wall_ns)
{
    uint32_t minute = MIN(wall_ns / NS_PER_MINUTE, UINT32_MAX / 60);
    if (minute != rows->minute && has_room(rows)) {
        end_minute(rows);
        rows->minute = minute;
    }
    if (!site->is_open)
        g_ptr_array_add(rows->open, site);
    site->is_open = TRUE;
    return &site->counts;
}

size_t count_rows_bytes(const CountRows *rows)
{
    return rows->encoded->len + rows->site_bytes;
}

const GString *count_rows_encoded(const CountRows *rows)
{
    return rows->encoded;
}
