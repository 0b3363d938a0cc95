"""Many runs with one purpose: an ablation suite, or a hyperparameter search."""
