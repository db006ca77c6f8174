# Each model's own settings, where they differ from the defaults in docs/parameters.md.

recipes:
  # One recipe for every log; docs/mtaw_plus.md has the evidence.
  mtaw_plus:
    model: {window: 40, positions: none, scale: 11}
    loss: {softmax: sampled}
    training: {encoder_learning_rate: 0.004}

  mtaw_paper:
    model: {input_residual: false, item_dropout: 0}
    loss: {softmax: exact}
    training:
      {epochs: 50, patience: 3, batch_size: 100, learning_rate: 0.001, averaged_epochs: 0, recency: 0}

  # The baselines were published with cross-entropy. docs/models.md explains their settings.
  fpmc:
    model: {input_dropout: 0.5}
    loss: &plain {gamma: 0, softmax: sampled}
    training: {learning_rate: 0.016}

  gru4rec:
    model: {input_dropout: 0.3, dropout: 0.3}
    loss: *plain
    training: {learning_rate: 0.016}

  narm:
    model: {input_dropout: 0.25, dropout: 0.5}
    loss: *plain
    training: {learning_rate: 0.016, encoder_learning_rate: 0.008}

  stamp:
    model: {input_dropout: 0.3}
    loss: *plain
    training: {learning_rate: 0.016}

  sasrec:
    model: {layers: 2, input_dropout: 0.5, dropout: 0.5}
    loss: *plain
    training: {learning_rate: 0.008, encoder_learning_rate: 0.004}

  nextitnet:
    model: {layers: 2, input_dropout: 0.3, dropout: 0.3}
    loss: *plain
    training: {learning_rate: 0.008, encoder_learning_rate: 0.004}

  sr_gnn:
    model: {input_dropout: 0.3}
    loss: *plain
    training: {learning_rate: 0.016, encoder_learning_rate: 0.008}

  gc_san:
    model: {input_dropout: 0.3, dropout: 0.3}
    loss: *plain
    training: {learning_rate: 0.016, encoder_learning_rate: 0.004}

  gce_gnn:
    model: {neighbours: 12, reach: 3, graph_dropout: 0.2, dropout: 0.5}
    loss: *plain
    training: {learning_rate: 0.016, encoder_learning_rate: 0.004}

  s2_dhcn:
    model: {layers: 3, input_dropout: 0}
    loss: {<<: *plain, self_supervision: 0.01}
    training: {learning_rate: 0.016, encoder_learning_rate: 0.004}

  vsknn:
    model: {neighbours: 500, recent_sessions: 1000}
