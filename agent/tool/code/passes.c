/*
 * Leaves out two of VEX's passes over each block, to make translation faster. The tool's code is
 * correct with them too, so it does no harm if a build of Valgrind bypasses these wrappers.
 */
#include "agent/tool/private.h"

/* VEX checks the IR several times over. With --sanity-level=2 it still does. */
void __wrap_sanityCheckIRSB(const IRSB *block, const HChar *caller, Bool must_be_flat, IRType word)
{
    if (VG_(clo_sanity_level) > 1)
        __real_sanityCheckIRSB(block, caller, must_be_flat, word);
}

/*
 * This is the folding of constants that follows instrumentation, and the tool adds nothing that
 * could be folded. The optimiser's own calls lie in the same file as the function, and stay.
 */
IRSB *__wrap_cprop_BB(IRSB *block)
{
    return block;
}
