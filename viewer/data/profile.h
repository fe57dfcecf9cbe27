/* The analysis behind `pagein report`, for the chosen processes and range, in the background. */
#pragma once

#include "viewer/data/flame.h"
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

/* Read the results freely; each is NULL until it is ready, and replaced before CHANGE_PROFILE. */
typedef struct {
    PgView view; /* of `rows` */
    PgRows *rows;
    Flame *flame;
    GArray *intervals; /* PgInterval */
    double progress;   /* the share of the run that they cover */

    ProfileOwner owner;
} Profile;

Profile *profile_new(Session *session);

/* It works only while somebody uses it, since it replays the run a second time. */
void profile_use(Profile *profile, ProfileUser user, gboolean in_use);
void profile_set_view(Profile *profile, PgView view);
