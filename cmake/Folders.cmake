# The table of folders: what the code in each may include. docs/architecture.md explains it.
#
# A row names a folder or a file, and then what that may use. It may also use all that those may
# use. A file belongs to the longest name that holds it. Tests and benchmarks may use anything.
set(PAGEIN_FOLDERS
    "lib/base:"
    "lib/recording: lib/base"
    "lib/net: lib/recording"
    "lib/symbols: lib/base"
    "lib/producer/writer: lib/recording lib/symbols"
    "lib/producer: lib/producer/writer lib/net"
    "lib/model: lib/producer/writer"
    "lib/analysis: lib/model"
    "lib/report: lib/analysis"
    "lib/import: lib/report lib/net"
    "lib/export: lib/report"
    "lib/bundle: lib/report lib/net"
    "lib/clickhouse: lib/report"
    "agent/ring.h: lib/producer/file_uses/calls.h"
    "agent/tool: agent/ring.h agent/include"
    "agent/pg_main.c: agent/tool"
    "agent: agent/ring.h lib/producer"
    "probe/ebpf/bpf: lib/producer/file_uses/calls.h lib/symbols/unwind_rule.h lib/symbols/python_layout.h preload/heap/tables.h"
    "probe: probe/ebpf/bpf lib/producer preload/launch preload/heap/reading.h"
    "server: lib/net lib/analysis lib/clickhouse"
    "viewer/data: lib"
    "viewer: viewer/data"
    "preload/common:"
    "preload/launch: lib/base preload/common/obstacle.h"
    "preload: preload/common"
    "cli: lib preload/launch preload/huge/settings.h preload/huge/obstacle.h"
    "packaging: lib/base agent/tool/usage.h")

# pagein_uses(NAME RESULT) gives the rest of the row of NAME, which is empty if it has no row.
function(pagein_uses name result)
  set(row ${PAGEIN_FOLDERS})
  list(FILTER row INCLUDE REGEX "^${name}:")
  string(REGEX REPLACE "^[^:]*: ?" "" row "${row}")
  string(REPLACE " " ";" row "${row}")
  set(${result} ${row} PARENT_SCOPE)
endfunction()
