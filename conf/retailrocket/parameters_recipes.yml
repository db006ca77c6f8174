# Chosen on validation; docs/method.md and docs/models.md have the evidence.

recipes:
  mtaw:
    model: {window: 10, scale: 15, item_dropout: 0.3}
    loss: {gamma: 6} # the paper's
    training: {epochs: 3, encoder_learning_rate: 0.016, refit: retrain}

  mtaw_paper:
    loss: {gamma: 6}

  # On so many examples the validation curves are smooth, so the baselines need little patience.
  gru4rec: {training: &brief {epochs: 10, patience: 1}}
  narm: {training: *brief}
  stamp: {training: *brief}
  sasrec: {training: *brief}
  nextitnet: {training: *brief}
  sr_gnn: {training: *brief}
  gc_san: {training: *brief}
  gce_gnn: {training: *brief}
  fpmc: {training: *brief}
  s2_dhcn: {training: {<<: *brief, batch_size: 2048}} # the larger batch saves time
