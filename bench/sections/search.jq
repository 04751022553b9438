include "tables";
include "race";

each_group | race_table("Time to the first failure: \(.[0].group) programs")
