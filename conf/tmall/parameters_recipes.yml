# Chosen on validation; docs/method.md and docs/models.md have the evidence.

recipes:
  mtaw:
    model:
      window: 40
      positions: from_first # as accurate here, and one pass then serves all a session's prefixes
      input_residual: false
      initial_gain: 2
      scale: 16
      input_dropout: 0.4
      interest_dropout: 0.8
      item_dropout: 0.3
    loss: {gamma: 2, samples: 1024} # γ is the paper's
    training: {epochs: 3, encoder_learning_rate: 0.001, adam_epsilon: 2.5e-9}

  mtaw_paper:
    model: {window: 40, initial_gain: 2, scale: 16, input_dropout: 0.4, interest_dropout: 0.8}
    loss: {gamma: 2}

  # On so many examples the validation curves are smooth, so the baselines need little patience.
  gru4rec: {training: &brief {epochs: 10, patience: 1}}
  fpmc: {training: *brief}
  narm: {training: *brief}
  sasrec: {training: *brief}
  nextitnet: {training: *brief}
  sr_gnn: {training: *brief}
  gc_san: {training: *brief}

  stamp:
    training: {<<: *brief, learning_rate: 0.032, encoder_learning_rate: 0.016}

  # These two have their authors' settings for Tmall. The larger batch saves time.
  gce_gnn:
    model: {graph_dropout: 0.6}
    training: *brief

  s2_dhcn:
    model: {positions: none}
    loss: {self_supervision: 0.02}
    training: {<<: *brief, batch_size: 2048}
