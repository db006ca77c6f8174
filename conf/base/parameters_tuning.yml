# The values that `kedro run --pipeline tuning` tries for each model, beside those of its recipe.

tuning:
  spaces:
    mtaw:
      model:
        positions: [from_last, from_first, none]
        input_residual: [false, true]
        scale: [10, 12, 14, 16, 20]
        input_dropout: &dropouts [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7]
        interest_dropout: [0.2, 0.5, 0.8]
        item_dropout: [0, 0.1, 0.2, 0.3, 0.4]
      loss: {gamma: [0, 2, 4, 6, 8, 10]}
      training: &rates
        learning_rate: [0.001, 0.002, 0.004, 0.008, 0.016, 0.032]
        encoder_learning_rate: [0.0005, 0.001, 0.002, 0.004, 0.008]
        adam_epsilon: [1.0e-8, 1.0e-6, 1.0e-5, 1.0e-4]
        weight_decay: [0, 1.0e-7, 1.0e-6, 1.0e-5]
    mtaw_plus:
      model:
        graph_rounds: [0, 2, 4, 8]
        scale: [8, 11, 14, 17]
        input_dropout: *dropouts
        item_dropout: [0, 0.1, 0.2, 0.3, 0.4]
      training: *rates
    fpmc: &shallow {model: {input_dropout: *dropouts}, training: *rates}
    stamp: *shallow
    sr_gnn: *shallow
    gru4rec: &recurrent {model: {input_dropout: *dropouts, dropout: *dropouts}, training: *rates}
    narm: *recurrent
    sasrec: &stacked
      model: {layers: [1, 2, 3, 4], input_dropout: *dropouts, dropout: *dropouts}
      training: *rates
    nextitnet: *stacked
    gc_san: *stacked
    gce_gnn:
      model: {dropout: *dropouts, graph_dropout: *dropouts}
      training: *rates
    s2_dhcn:
      model: {layers: [1, 2, 3], positions: [from_last, none], input_dropout: *dropouts}
      loss: {self_supervision: [0, 0.001, 0.005, 0.01, 0.02]}
      training: *rates
    item_knn:
      model: {neighbours: &neighbours [20, 50, 100, 200, 500, 1000]}
    sequential_rules:
      model: {reach: [1, 2, 3, 5, 10, 20]}
    vsknn:
      model: {neighbours: *neighbours, recent_sessions: [100, 500, 1000, 2500], window: [5, 10, 20, 40]}
