"""The baselines' vectorised graphs and counts, against their definitions written out in loops."""

import math
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from mtaw.data.examples import Examples
from mtaw.models.layers.session_graph import SessionGraphs
from mtaw.models.layers.sparse import clicks_by_session
from mtaw.models.neural.nextitnet import CausalConvolution
from mtaw.models.neural.s2_dhcn import line_graph
from mtaw.models.registry import build_model, model_class
from tests.helpers import (
    gradients_of,
    prefixes_of,
    random_sessions,
    recipe_for,
    scores_of,
    trainer_for,
)

ITEMS = 16
TRAINING = random_sessions(0, 40, ITEMS - 1, longest=6)  # so the last item has no neighbours
PREFIXES = [[3], [15], [4, 4], [1, 2, 1, 3, 2, 2], [5, 15, 6, 5, 6]]


def fitted(name, **settings):
    small = {"dimension": 8} if hasattr(model_class(name).Config, "dimension") else {}
    model = build_model({"name": name} | small | settings, ITEMS)
    model.fit(Examples.from_sessions(TRAINING))
    return model.eval().requires_grad_(False)


def positive_scores(model, prefix):
    scores = scores_of(model, [[*prefix, 0]])[-1].tolist()
    return {item: score for item, score in enumerate(scores) if score > 0}


def graphs_of(prefix):
    examples = Examples(np.array([*prefix, 0]), *np.full((2, 1), len(prefix)))
    return SessionGraphs.of(prefixes_of(examples, 20), ITEMS)


def pairs_within(reach):
    for session in TRAINING:
        for place, item in enumerate(session):
            for distance, later in enumerate(session[place + 1 : place + 1 + reach], start=1):
                yield item, later, distance


def largest(counts, how_many):
    return dict(sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))[:how_many])


@pytest.mark.parametrize("prefix", PREFIXES)
def test_sequential_rules(prefix):
    expected = Counter()
    for item, later, distance in pairs_within(2):
        if item == prefix[-1]:
            expected[later] += 1 / distance
    model = fitted("sequential_rules", reach=2, neighbours=4)
    assert positive_scores(model, prefix) == pytest.approx(largest(expected, 4))


@pytest.mark.parametrize("prefix", PREFIXES)
def test_item_knn(prefix):
    last, support = prefix[-1], Counter(item for session in TRAINING for item in set(session))
    shared = Counter(
        item for s in TRAINING if last in s for item in set(s) if item != last or s.count(last) > 1
    )
    expected = {
        i: n / math.sqrt((support[i] + 20) * (support[last] + 20)) for i, n in shared.items()
    }
    assert positive_scores(fitted("item_knn"), prefix) == pytest.approx(expected)


@pytest.mark.parametrize("prefix", PREFIXES)
def test_vsknn(prefix):
    places = {item: place for place, item in enumerate(prefix, start=1)}
    recent = [set(session) for session in TRAINING[::-1] if places.keys() & session][:9]
    shared = [[places[item] for item in session if item in places] for session in recent]
    expected = Counter()
    for number in largest(dict(enumerate(map(sum, shared))), 4):
        for item in recent[number]:
            rarity = math.log(1 + len(TRAINING) / sum(item in session for session in TRAINING))
            expected[item] += sum(shared[number]) / (len(prefix) - max(shared[number]) + 1) * rarity
    model = fitted("vsknn", recent_sessions=9, neighbours=4)
    assert positive_scores(model, prefix) == pytest.approx(expected, rel=1e-5)


def test_a_very_long_session_counts_as_several():
    examples = Examples.from_sessions([[0, 1, 2, 3, 0], [1, 1]])
    counts = clicks_by_session(examples, 4, longest=3).toarray().tolist()
    assert counts == [[1, 1, 1, 0], [1, 0, 0, 1], [0, 2, 0, 0]]


@pytest.mark.parametrize("prefix", PREFIXES)
def test_the_gated_graph_is_a_gru_over_the_normalised_adjacency(prefix):
    layer, items = fitted("sr_gnn").graph, sorted(set(prefix))
    states, adjacency = torch.randn(len(items), 8), torch.zeros(len(items), len(items))
    for item, following in pairwise(prefix):
        adjacency[items.index(item), items.index(following)] = 1
    incoming, outgoing = (F.normalize(a, p=1, dim=1) @ states for a in (adjacency.T, adjacency))
    told = layer.from_neighbours(torch.cat([layer.incoming(incoming), layer.outgoing(outgoing)], 1))
    (r1, z1, n1), (r2, z2, n2) = told.split(8, 1), layer.from_self(states).split(8, 1)
    update, candidate = (z1 + z2).sigmoid(), (n1 + (r1 + r2).sigmoid() * n2).tanh()
    expected = (1 - update) * states + update * candidate
    torch.testing.assert_close(layer(states, graphs_of(prefix)), expected)


@pytest.mark.parametrize("prefix", PREFIXES)
def test_gce_gnn_attends_over_a_prefixs_edges_by_their_kind(prefix):
    layer, items, edges = fitted("gce_gnn").session_level, sorted(set(prefix)), [*pairwise(prefix)]
    states, logits = torch.randn(len(items), 8), torch.full((len(items), len(items)), -math.inf)
    for i, item in enumerate(items):
        for j, other in enumerate(items):
            kind = 0 if i == j else ((other, item) in edges) + 2 * ((item, other) in edges)
            if kind or i == j:
                logits[i, j] = F.leaky_relu(layer.kinds.weight[kind] @ (states[i] * states[j]), 0.2)
    torch.testing.assert_close(layer(states, graphs_of(prefix)), logits.softmax(dim=1) @ states)


@pytest.mark.parametrize("hops", [1, 2])
def test_gce_gnn_takes_in_the_commonest_neighbours_of_the_global_graph(hops):
    model, session = fitted("gce_gnn", reach=3, neighbours=4, layers=hops), torch.randn(8)
    counts = [Counter() for _ in range(ITEMS)]
    for item, later, _ in pairs_within(3):
        if item != later:
            counts[item][later] += 1
            counts[later][item] += 1

    def state(item, depth):
        if not depth:
            return model.items.ids.weight[item]
        hop, around = model.hops[depth - 1], torch.zeros(8)
        if edges := largest(counts[item], 4):
            others = torch.stack([state(other, depth - 1) for other in edges])
            weights = torch.tensor([[math.log(count)] for count in edges.values()])
            hidden = hop.from_affinity(session * others) + hop.from_count(weights)
            around = hop.weigh(F.leaky_relu(hidden, 0.2))[:, 0].softmax(dim=0) @ others
        return hop.combine(torch.cat([state(item, depth - 1), around]))

    graphs = graphs_of([5, 15, 6])
    actual = model.global_level(model.items(graphs.items), graphs, session[None])
    torch.testing.assert_close(actual, torch.stack([state(item, hops) for item in (5, 6, 15)]))


def test_the_hypergraph_convolution_and_its_gradient():
    model = fitted("s2_dhcn", layers=3).requires_grad_()
    incidence = torch.tensor([[float(item in s) for s in TRAINING] for item in range(ITEMS)])
    layer = F.normalize(incidence, p=1, dim=1) @ F.normalize(incidence.T, p=1, dim=1)
    expected = sum(layer.matrix_power(n) for n in range(4)) / 4 @ model.items.ids.weight
    model.refresh()
    items, pull = torch.tensor([15, 2, 2, 7]), torch.randn(4, 8)
    results = model.item_vectors(items), expected[items]
    torch.testing.assert_close(*results)
    torch.testing.assert_close(
        *(torch.autograd.grad(r, model.items.ids.weight, pull) for r in results)
    )


def test_the_line_graph_joins_prefixes_by_their_jaccard_similarity():
    examples = Examples.from_sessions(random_sessions(1, 60, 40, longest=20))
    groups = [prefixes_of(examples.take(part), 20) for part in (slice(99), slice(99, None))]
    sets = [set(examples.prefix(example)) for example in range(len(examples))]
    jaccard = torch.tensor([[len(a & b) / len(a | b) for b in sets] for a in sets])
    torch.testing.assert_close(line_graph(groups).to_dense(), F.normalize(jaccard, p=1))


def test_the_self_supervised_task_adds_to_the_loss_in_proportion():
    def loss(weight):
        recipe = recipe_for("s2_dhcn", {"gamma": 0, "self_supervision": weight}, dimension=8)
        return gradients_of(trainer_for(recipe, Examples.from_sessions(TRAINING), ITEMS))[0]

    # Untrained, both of its sigmoids are near 1/2.
    assert loss(0.02) - loss(0) == pytest.approx(0.02 * 100 * 2 * math.log(2), rel=0.05)


@pytest.mark.parametrize("dilation", [1, 4])
def test_nextitnets_layer_is_a_causal_dilated_convolution(dilation):
    layer, states = CausalConvolution(8, dilation), torch.randn(2, 6, 8)
    kernel = layer.kernel.weight.view(8, 3, 8).flip(1).mT
    padded = F.pad(states.mT, (2 * dilation, 0))
    convolved = F.conv1d(padded, kernel, layer.kernel.bias, dilation=dilation).mT
    torch.testing.assert_close(layer(states), layer.layer_norm(convolved).relu())
