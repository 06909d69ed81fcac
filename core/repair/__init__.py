"""All that makes a candidate model: remedies of the data, patches, trials, and the contest of a fix."""
