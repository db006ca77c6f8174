# Chosen on validation; docs/method.md and docs/models.md have the evidence.

recipes:
  mtaw:
    model:
      window: 40
      input_residual: false
      initial_gain: 2
      scale: 16
      input_dropout: 0.4
      interest_dropout: 0.8
      item_dropout: 0.3
    loss: {gamma: 2} # the paper's
    training: {epochs: 3, encoder_learning_rate: 0.001, adam_epsilon: 2.5e-9}

  mtaw_paper:
    model: {window: 40, initial_gain: 2, scale: 16, input_dropout: 0.4, interest_dropout: 0.8}
    loss: {gamma: 2}

  fpmc:
    model: {input_dropout: 0.7}
    training: {weight_decay: 1.0e-6}

  stamp:
    training: {learning_rate: 0.032, encoder_learning_rate: 0.016}

  # Their authors' settings for Tmall. The larger batch saves time.
  gce_gnn:
    model: {graph_dropout: 0.6}

  s2_dhcn:
    model: {positions: none}
    loss: {self_supervision: 0.02}
    training: {batch_size: 2048}
