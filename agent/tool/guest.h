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

/* The flags are kept as the latest operation that set them, OP, and its DEP1, DEP2 and NDEP. */
#define PG_FLAGS_OFFSET(part) ((Int) __builtin_offsetof(VexGuestArchState, guest_CC_##part))
#define PG_IS_FLAGS_OFFSET(offset)                                                                 \
    ((offset) >= PG_FLAGS_OFFSET(OP) && (offset) <= PG_FLAGS_OFFSET(NDEP))

/*
 * No installed header numbers those operations. After the first, they come in families, with one
 * operation for each size of operand. These are the first families, in VEX's order.
 */
typedef enum {
    PG_FLAGS_COPY,
    PG_FLAGS_ADD,
    PG_FLAGS_SUB,
    PG_FLAGS_ADC,
    PG_FLAGS_SBB,
    PG_FLAGS_LOGIC,
} PgFlagsFamily;
#define PG_OPERAND_SIZES (VG_WORDSIZE == 8 ? 4 : 3)
#define PG_FLAGS_FAMILY(operation) (((operation) + PG_OPERAND_SIZES - 1) / PG_OPERAND_SIZES)
