# Chosen on validation; docs/method.md and docs/models.md have the evidence.

recipes:
  mtaw:
    loss: {gamma: 6} # the paper's
    training: {epochs: 3, adam_epsilon: 1.5625e-5} # 0.001 at γ=6

  mtaw_paper:
    loss: {gamma: 6}

  fpmc:
    training: {learning_rate: 0.008}

  s2_dhcn:
    training: {batch_size: 2048} # saves time
