# Each model's own settings, where they differ from the defaults in docs/parameters.md.

recipes:
  mtaw_paper:
    model: {input_residual: false, item_dropout: 0}
    loss: {softmax: exact}
    training:
      {epochs: 50, patience: 3, batch_size: 100, learning_rate: 0.001, averaged_epochs: 0, recency: 0}

  fpmc:
    model: {input_dropout: 0.3}
    loss: &baseline_loss {gamma: 0, softmax: sampled}
    training: {patience: 1, learning_rate: 0.016}

  gru4rec:
    model: {input_dropout: 0.3, dropout: 0.3}
    loss: *baseline_loss
    training: &baseline_training {patience: 1, learning_rate: 0.008, encoder_learning_rate: 0.004}

  narm:
    model: {input_dropout: 0.25, dropout: 0.5}
    loss: *baseline_loss
    training: *baseline_training

  stamp:
    model: {input_dropout: 0.3}
    loss: *baseline_loss
    training: *baseline_training

  sasrec:
    model: {layers: 2, input_dropout: 0.5, dropout: 0.5}
    loss: *baseline_loss
    training: *baseline_training

  nextitnet:
    model: {layers: 2, input_dropout: 0.3, dropout: 0.3}
    loss: *baseline_loss
    training: *baseline_training

  sr_gnn:
    model: {input_dropout: 0.3}
    loss: *baseline_loss
    training: *baseline_training

  gc_san:
    model: {input_dropout: 0.3, dropout: 0.3}
    loss: *baseline_loss
    training: *baseline_training

  gce_gnn:
    model: {neighbours: 12, reach: 3, graph_dropout: 0.6, dropout: 0.5}
    loss: *baseline_loss
    training: *baseline_training

  s2_dhcn:
    model: {layers: 3, input_dropout: 0}
    loss: {<<: *baseline_loss, self_supervision: 0.01}
    training: *baseline_training
