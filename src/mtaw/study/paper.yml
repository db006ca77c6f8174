# Tables 1 to 3 of Ouyang et al., SIGIR 2023, as printed. A study shows them only on the same data.
# accuracy: P@10, MRR@10, P@20 and MRR@20. efficiency: seconds an epoch, and millions of parameters.

- name: Tmall
  data: {train_examples: 351268, test_examples: 25898, items: 40728, average_length: 6.69}
  accuracy:
    fpmc: [13.10, 7.12, 16.06, 7.32]
    gru4rec: [14.16, 6.56, 18.20, 6.85]
    narm: [19.17, 10.42, 23.30, 10.70]
    stamp: [22.63, 13.12, 26.47, 13.36]
    sasrec: [22.06, 14.02, 26.95, 14.21]
    nextitnet: [22.67, 13.12, 27.22, 13.32]
    sr_gnn: [23.41, 13.45, 27.57, 13.72]
    gc_san: [21.32, 12.43, 25.38, 12.72]
    gce_gnn: [28.02, 15.08, 33.42, 15.42]
    s2_dhcn: [26.22, 14.60, 31.42, 15.05]
    mtaw: [31.67, 18.90, 37.17, 19.14]
  efficiency:
    nextitnet: [2091, 4.23]
    sr_gnn: [247, 4.23]
    gc_san: [222, 4.24]
    gce_gnn: [140, 4.35]
    s2_dhcn: [1954, 4.31]
    mtaw: [47, 4.02]
  errata: The paper's 4.02M parameters for MTAW are fewer than its item table alone has.

- name: RetailRocket
  data: {train_examples: 433643, test_examples: 15132, items: 36968, average_length: 5.43}
  accuracy:
    fpmc: [25.99, 13.38, 32.37, 13.82]
    gru4rec: [34.41, 15.06, 44.89, 15.77]
    narm: [42.07, 24.88, 50.22, 24.59]
    stamp: [42.95, 24.61, 50.96, 25.17]
    sasrec: [44.65, 25.53, 51.12, 25.91]
    nextitnet: [41.12, 23.99, 48.26, 24.48]
    sr_gnn: [43.21, 26.07, 50.32, 26.57]
    gc_san: [43.21, 26.07, 50.32, 26.57]
    gce_gnn: [46.05, 27.48, 53.63, 28.01]
    s2_dhcn: [46.15, 26.85, 53.66, 27.30]
    mtaw: [48.41, 29.96, 56.39, 30.52]
  efficiency:
    nextitnet: [3867, 3.85]
    sr_gnn: [1434, 3.86]
    gc_san: [740, 3.87]
    gce_gnn: [962, 3.98]
    s2_dhcn: [4632, 3.94] # printed as "77m12m"
    mtaw: [58, 3.69]
  errata: >-
    Two of the paper's rows cannot be right: GC-SAN's repeats SR-GNN's, and NARM's MRR@10 exceeds
    its MRR@20.
