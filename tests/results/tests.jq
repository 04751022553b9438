# Turns the sample suite into a run of $count tests. Of each hundred, one fails by the same crash,
# two are untested, one is skipped, and 16 are disturbed, of which 4 could do with more time.
.cells[0] as $failed | .cells[1] as $passed | .cells = [range($count) as $n | ($n % 100) as $kind
    | if $kind == 7 then $failed
      elif $kind == 8 or $kind == 9 then $passed + {verdict: "untested", reason: "no time was left"}
      elif $kind == 10 then $passed + {verdict: "skip", reason: "it is disabled", trials: 0}
      elif $kind >= 84 then $passed + {trials: (100 + $n), coverage: {threads: 3, processes: 1,
          conflicts: {found: 20, tried: (100 - $kind)}, more_time_helps: ($kind >= 96)}}
      else $passed + {trials: 1, perturbed: 0, coverage: {threads: 1, only_repeated: true}} end
    | . + {index: $n, scenario: "unit", variant: null, threads: null, test: "Case.\($n)"}]
