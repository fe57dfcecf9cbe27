/* Waits end at their deadlines. */
#include <sys/timerfd.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/net/dial.h"
#include "tests/support/check.h"

/* In place of GLib's: the thread seems to be preempted for a second after each reading. */
gint64 g_get_monotonic_time(void)
{
    static gint64 now_us;
    return now_us += G_TIME_SPAN_SECOND;
}

static void
test_a_deadline_that_passes_during_a_preemption_ends_the_wait(void **state G_GNUC_UNUSED)
{
    GPollFD rescue = {.fd = timerfd_create(CLOCK_MONOTONIC, 0), .events = G_IO_IN};
    assert_int_equal(
        timerfd_settime(rescue.fd, 0, &(struct itimerspec){.it_value.tv_sec = 20}, NULL), 0);
    g_autoptr(GError) error = NULL;
    gint64 deadline_us = g_get_monotonic_time() + G_TIME_SPAN_SECOND + 1;
    assert_false(pg_await(NULL, 0, deadline_us, &rescue, &error));
    assert_true(g_error_matches(error, PG_ERROR, PG_ERROR_NETWORK));
    close(rescue.fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_deadline_that_passes_during_a_preemption_ends_the_wait),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
