#include "lib/recording/long_run.h"

#include "lib/base/quantity.h"
#include "lib/recording/facts.h"

static uint64_t since_start_ns(const Pagein__RunHeader *header, uint64_t time_ns)
{
    return time_ns - MIN(header->start_time_ns, time_ns);
}

gboolean pg_run_is_long(const Pagein__RunHeader *header, uint64_t last_ns)
{
    return since_start_ns(header, last_ns) > PG_LONG_RUN_NS && header->start_time_ns &&
           pg_run_holds(header, PG_FACT(TIMES));
}

uint64_t pg_run_lead_in_ns(const Pagein__RunHeader *header, uint64_t from_ns)
{
    return since_start_ns(header, from_ns) > PG_LEAD_IN_NS ? from_ns - PG_LEAD_IN_NS : 0;
}

uint64_t pg_run_wall_ns(const Pagein__RunHeader *header, uint64_t time_ns)
{
    uint64_t wall_ns;
    return header->start_wall_ns && g_uint64_checked_add(&wall_ns, header->start_wall_ns,
                                                         since_start_ns(header, time_ns))
               ? wall_ns
               : 0;
}

char *pg_run_format_date(const Pagein__RunHeader *header, uint64_t time_ns)
{
    uint64_t wall_ns = pg_run_wall_ns(header, time_ns);
    return wall_ns ? pg_format_date(wall_ns, "%F %T")
                   : pg_format_time(since_start_ns(header, time_ns));
}
