#include "lib/recording/kinds.h"

#define ROW(kind, name, words, traits, fact)                                                       \
    [PG_KIND(kind)] = {name, words, PAGEIN__FACT__FACT_##fact},

static const struct {
    const char *name;
    const char *words;
    Pagein__Fact fact;
} KINDS[PG_KIND_COUNT] = {PG_KINDS(ROW)};

PgKinds pg_kinds_with(PgTraits traits)
{
    PgKinds kinds = 0;
    for (Pagein__Kind kind = 0; kind < PG_KIND_COUNT; kind++)
        kinds |= (PgKinds)pg_kind_is(kind, traits) << kind;
    return kinds;
}

const char *pg_kind_name(Pagein__Kind kind)
{
    return KINDS[kind].name;
}

const char *pg_kind_words(Pagein__Kind kind)
{
    return KINDS[kind].words;
}

Pagein__Fact pg_kind_fact(Pagein__Kind kind)
{
    return KINDS[kind].fact;
}
