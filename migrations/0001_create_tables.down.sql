DROP TABLE alerts, drops, tallies, ledgers, units, removed_calls, waiting_outcomes, open_calls, calls, heads, phases, experiments;
