/* The parts of report.html. */
#pragma once

#include "reports/topics.h"

#include <stdio.h>

struct page {
    FILE *out;
    const struct result *result;
    struct topics topics;
    const char *folder;
};

/* Each finding and warning once, with its cells and nights. Their anchors are #finding-N. */
void page_findings(const struct page *page);

/* Every cell, in a list that page.js filters and sorts. Their anchors are #cell-N. */
void page_cells(const struct page *page);

/* The N of a finding's anchor. */
long page_finding_number(const struct page *page, const struct finding *finding);

/* "crash SIGSEGV in lookup (cache.c:31)", with a badge if it is accepted. */
void page_headline(FILE *out, const struct finding *finding);
