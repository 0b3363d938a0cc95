"""From a plan to jobs, fits, outputs and a run."""
