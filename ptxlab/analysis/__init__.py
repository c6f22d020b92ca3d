"""Comparisons, tables, plots and the report. Nothing here runs code from a results folder."""
