/* Where things lie in the guest state, on x86-64 and x86. */
#pragma once

#include "agent/tool/private.h"

#include <pub_tool_guest.h>

#ifdef VGA_amd64
#define PG_IP_OFFSET offsetof(VexGuestArchState, guest_RIP)
#define PG_SP_OFFSET offsetof(VexGuestArchState, guest_RSP)
#define PG_FP_OFFSET offsetof(VexGuestArchState, guest_RBP)
#else
#define PG_IP_OFFSET offsetof(VexGuestArchState, guest_EIP)
#define PG_SP_OFFSET offsetof(VexGuestArchState, guest_ESP)
#define PG_FP_OFFSET offsetof(VexGuestArchState, guest_EBP)
#endif

#define PG_GUEST_BYTES sizeof(VexGuestArchState)
