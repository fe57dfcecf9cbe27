# The probe, with libbpf's reader of the ring in place of its own, for bench/ring.py.
if(TARGET pagein-probe)
  add_executable(probe_with_libbpf_ring libbpf_ring.c ../probe/main.c)
  target_link_libraries(probe_with_libbpf_ring PRIVATE pagein_probe)
endif()
