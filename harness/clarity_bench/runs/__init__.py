"""From a request to a plan, its jobs, and a stored run."""
