"""The network of `mtaw_plus`. Its second stage is in `mtaw.reranking`."""
