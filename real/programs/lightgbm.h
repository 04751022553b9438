/* One short use of LightGBM's C API. Its packages do not all ship the header, so it is declared. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

int LGBM_DatasetCreateFromMat(const void *data, int type, int32_t rows, int32_t columns,
                              int row_major, const char *parameters, void *reference, void **out);
int LGBM_DatasetSetField(void *dataset, const char *name, const void *data, int count, int type);
int LGBM_DatasetFree(void *dataset);
int LGBM_BoosterCreate(void *dataset, const char *parameters, void **out);
int LGBM_BoosterFree(void *booster);
const char *LGBM_GetLastError(void);

enum { ROWS = 200, COLUMNS = 4, GROUPS = 10 };
enum { TYPE_FLOAT32, TYPE_FLOAT64, TYPE_INT32 };

#define PARAMETERS "metric=ndcg num_threads=1 verbose=-1 min_data_in_leaf=1"
#define REGRESSION "objective=regression " PARAMETERS
#define LAMBDARANK "objective=lambdarank " PARAMETERS

static inline void require(int status)
{
    if (status) {
        fprintf(stderr, "LightGBM: %s\n", LGBM_GetLastError());
        exit(1);
    }
}

static inline void *make_dataset(void)
{
    double features[ROWS * COLUMNS];
    float labels[ROWS];
    int32_t groups[GROUPS];
    for (int i = 0; i < ROWS * COLUMNS; i++)
        features[i] = i * 37 % 101;
    for (int i = 0; i < ROWS; i++)
        labels[i] = i % 3;
    for (int i = 0; i < GROUPS; i++)
        groups[i] = ROWS / GROUPS;

    void *dataset;
    require(LGBM_DatasetCreateFromMat(features, TYPE_FLOAT64, ROWS, COLUMNS, 1, PARAMETERS, NULL,
                                      &dataset));
    require(LGBM_DatasetSetField(dataset, "label", labels, ROWS, TYPE_FLOAT32));
    require(LGBM_DatasetSetField(dataset, "group", groups, GROUPS, TYPE_INT32));
    return dataset;
}
