#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/doctor/doctor.h"
#include "cli/huge/system.h"
#include "lib/base/child.h"

#define KERNEL "Kernel"
#define HUGE_PAGES "Huge pages"

/* Returns the rest of the first line that begins with `start`, or NULL if no line does. */
static const char *line_after(GStrv lines, const char *start)
{
    for (; *lines; lines++)
        if (g_str_has_prefix(*lines, start))
            return *lines + strlen(start);
    return NULL;
}

void doctor_check_kernel(Doctor *doctor)
{
    g_autofree char *probe = pg_installed_path("bin/pagein-probe");
    if (!g_file_test(probe, G_FILE_TEST_IS_EXECUTABLE)) {
        doctor_add(doctor, KERNEL, DOCTOR_WARNING,
                   "install the package pagein-probe, or build with -DPAGEIN_PROBE=ON",
                   "the probe is not installed, so the kernel's faults cannot be recorded here");
        return;
    }
    struct utsname system;
    uname(&system);
    g_autofree char *text = NULL;
    doctor_run((const char *[]){probe, "--check", NULL}, &text);
    g_auto(GStrv) lines = g_strsplit(text, "\n", 0);
    const char *no_fentry = line_after(lines, "fentry: no: ");
    const char *no_tracepoints = line_after(lines, "tracepoints: no: ");
    const char *no_perf = line_after(lines, "perf: no: ");
    if (line_after(lines, "fentry: yes"))
        doctor_add(doctor, KERNEL, DOCTOR_OK, NULL, "on Linux %s, the probe records with fentry",
                   system.release);
    else if (no_fentry && line_after(lines, "tracepoints: yes"))
        doctor_add(doctor, KERNEL, DOCTOR_WARNING, no_fentry,
                   "on Linux %s, the probe records with tracepoints; `pagein-probe --check` "
                   "lists what those miss",
                   system.release);
    else if (no_tracepoints && line_after(lines, "perf: yes"))
        doctor_add(doctor, KERNEL, DOCTOR_WARNING, no_tracepoints,
                   "on Linux %s, the probe records only a command's faults, with perf events",
                   system.release);
    else if (no_perf)
        doctor_add(doctor, KERNEL, geteuid() == 0 ? DOCTOR_FAILED : DOCTOR_WARNING, no_perf,
                   "on Linux %s, the probe can record nothing for this user", system.release);
    else
        doctor_add(doctor, KERNEL, DOCTOR_FAILED, "install the probe again",
                   "`pagein-probe --check` failed: %s", text);
}

void doctor_check_huge_pages(Doctor *doctor)
{
    CliThp thp = cli_thp_read();
    CliHindrance hindrance = thp.off.finding ? thp.off : thp.defrag;
    if (hindrance.finding)
        doctor_add(doctor, HUGE_PAGES, DOCTOR_WARNING, hindrance.fix, "%s", hindrance.finding);
    else
        doctor_add(doctor, HUGE_PAGES, DOCTOR_OK, NULL, "transparent huge pages are on, in mode %s",
                   thp.mode == CLI_THP_ALWAYS ? "always" : "madvise");
}
