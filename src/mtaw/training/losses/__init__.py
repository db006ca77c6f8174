"""Objectives to compare the AW loss with. Each is a template for one of your own."""
