"""Item-KNN, from Sarwar et al., "Item-based Collaborative Filtering Recommendation Algorithms",
WWW 2001, in the form of Hidasi et al., ICLR 2016: the items whose sessions are most like the last
click's, by a regularised cosine.

Deviations:
- An item's similarity to itself counts the sessions that clicked it twice, so repeats can rank.
- A very long session counts as several, and popular items fill up the list.
"""

import numpy as np
from scipy.sparse import diags_array

from mtaw.data.examples import Examples
from mtaw.models.counting.sequential_rules import LastClickRules
from mtaw.models.layers.sparse import clicks_by_session

SHRINKAGE = 20  # sessions added to each item's count, so that rare items seldom match by chance
LONGEST_SESSION = 100


class ItemKNN(LastClickRules):
    def fit(self, examples: Examples) -> None:
        super().fit(examples)
        clicks = clicks_by_session(examples, self.item_count, LONGEST_SESSION)
        present = clicks.sign()
        shared = present.T @ present - diags_array((clicks == 1).sum(axis=0).astype(np.float32))
        scale = diags_array((present.sum(axis=0) + SHRINKAGE) ** -0.5)
        self.rules.hold(scale @ shared @ scale, self.config.neighbours)
