include "race";

race_table("Time to the first failure: real programs")
