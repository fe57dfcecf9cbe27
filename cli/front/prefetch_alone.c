/* This is pagein-prefetch: `pagein prefetch run` as a static program, for an image to carry. */
#include "cli/prefetch/runner/runner.h"

int main(int argc, char **argv)
{
    char *const *command = argc > 1 ? cli_prefetch_plain_command(argv + 1) : NULL;
    if (command)
        return cli_prefetch_start(argv[1], command);
    cli_prefetch_say("usage: pagein-prefetch PLAN [-- COMMAND...]");
    return 2;
}
