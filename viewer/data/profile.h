/* The analysis behind `pagein report`, for the chosen processes and range, in the background. */
#pragma once

#include "lib/analysis/flame/flame.h"
#include "viewer/data/job.h"
#include "viewer/data/side_replay.h"

typedef enum {
    PROFILE_FOR_TABLES = 1 << 0,
    PROFILE_FOR_TIMELINE = 1 << 1,
} ProfileUser;

typedef struct {
    Session *session;
    SideReplay *replay;
    ProfileUser users;
} ProfileOwner;

/*
 * The main thread may read the results freely. Each is NULL until it is ready, and is replaced just
 * before CHANGE_PROFILE is announced.
 */
typedef struct {
    PgView view; /* This is the view that `rows` has. */
    PgRows *rows;
    PgFlame *flame;
    GArray *intervals; /* PgInterval */
    double progress;   /* The results cover this share of the run. */

    ProfileOwner owner;
} Profile;

Profile *profile_new(Session *session);

/*
 * Says whether `user` needs the profile. The profile is worked out only while somebody needs it,
 * since that replays the run a second time.
 */
void profile_use(Profile *profile, ProfileUser user, gboolean in_use);
void profile_set_view(Profile *profile, PgView view);
