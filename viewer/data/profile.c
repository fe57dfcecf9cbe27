#include "viewer/data/profile.h"

#include "viewer/data/session.h"

static void *answer(void *summary, const SideQuestion *question)
{
    Profile *results = g_new0(Profile, 1);
    PgQuery query = {.view = question->choice, .processes = question->processes};
    results->view = query.view;
    results->rows = pg_summary_rows(summary, &query);
    results->flame = pg_flame_of_summary(summary, question->processes,
                                         g_hash_table_size(question->model->stacks) > 0);
    results->intervals = pg_summary_intervals(summary, question->processes);
    results->progress = question->progress;
    return results;
}

static void free_answer(void *data)
{
    Profile *results = data;
    pg_rows_free(results->rows);
    pg_flame_free(results->flame);
    g_array_unref(results->intervals);
    g_free(results);
}

static void on_answer(void *data, void *results)
{
    Profile *profile = data;
    ProfileOwner owner = profile->owner;
    *profile = results ? *(Profile *)results : (Profile){0};
    profile->owner = owner;
    /* Results go only when the run does, which every widget hears of anyway. */
    if (results)
        session_announce(owner.session, CHANGE_PROFILE);
}

Profile *profile_new(Session *session)
{
    static const SideAnalysis analysis = {&pg_summary_analysis, answer, free_answer, TRUE};
    Profile *profile = g_new0(Profile, 1);
    profile->owner =
        (ProfileOwner){session, side_replay_new(session, &analysis, on_answer, profile), 0};
    profile_set_view(profile, PG_VIEW_FUNCTION);
    return profile;
}

void profile_use(Profile *profile, ProfileUser user, gboolean in_use)
{
    ProfileOwner *owner = &profile->owner;
    owner->users = in_use ? owner->users | user : owner->users & ~user;
    side_replay_use(owner->replay, owner->users != 0);
}

void profile_set_view(Profile *profile, PgView view)
{
    side_replay_choose(profile->owner.replay, view);
}
