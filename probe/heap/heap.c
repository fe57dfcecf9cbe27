#include "probe/ebpf/addon.h"

ProbeAddon *probe_heap_open(const ProbeRequest *request G_GNUC_UNUSED,
                            ProbePrograms *programs G_GNUC_UNUSED,
                            GPtrArray *limitations G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
    return NULL;
}
