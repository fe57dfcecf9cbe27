/* `findings_cost RECORDING with|without` does the analysis of `pagein report`, and prints nothing.
 */
#include "lib/analysis/findings/findings.h"
#include "lib/analysis/summary/summary.h"
#include "lib/import/open.h"
#include "lib/model/apply.h"
#include "lib/model/replay.h"

int main(int argc, char **argv)
{
    PgSource *source = argc == 3 ? pg_open(argv[1], &(PgSourceOptions){0}, NULL) : NULL;
    if (!source)
        return 2;
    PgModel *model = pg_model_new(pg_source_header(source));
    PgPass *pass = pg_pass_new(model, NULL);
    pg_pass_add(pass, &pg_summary_analysis);
    PgInquiry *inquiry =
        g_str_equal(argv[2], "with") ? pg_pass_add(pass, &pg_findings_analysis) : NULL;
    if (!pg_replay(source, model, &pass->observer, NULL, NULL) || !pg_pass_finish(pass, NULL))
        return 1;
    if (inquiry)
        pg_findings_free(pg_inquiry_findings(inquiry));
    return 0;
}
