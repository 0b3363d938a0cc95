"""A plugin whose predictions depend on its seed, and that logs each fit in `fits.log`."""

from helpers import plugin

GUESSING = plugin(
    "guess",
    """
    def fit(self, train, validation):
        super().fit(train, validation)
        with open("fits.log", "a") as log:
            print(self.settings.seed, file=log)

    def predict(self, examples):
        rng = np.random.default_rng(self.settings.seed)
        return {task: rng.dirichlet(prior, len(examples)) for task, prior in self.priors.items()}
    """,
)
