"""Whatever can be ranked, judged and repaired, and the edits that repair it."""
