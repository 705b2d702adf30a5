/* The grid of a run's verdicts, for a terminal. */
#pragma once

#include "reports/pen.h"

void grid_write(Pen *pen, const RunRecord *run);
