/* A library workload: LightGBM boosters that are freed, and boosters that are not. */
#include "lightgbm.h"

#include <jostle.h>

JOSTLE_FUNCTION(load_dataset)
{
    call->state = make_dataset();
    return 0;
}

JOSTLE_FUNCTION(create_and_forget)
{
    void *booster;
    return LGBM_BoosterCreate(call->state, REGRESSION, &booster);
}

JOSTLE_FUNCTION(create_and_free)
{
    void *booster;
    return LGBM_BoosterCreate(call->state, REGRESSION, &booster) || LGBM_BoosterFree(booster);
}
