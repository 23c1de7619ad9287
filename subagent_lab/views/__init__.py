"""Plots, widgets and the report. They show a ledger and compute no cost."""
