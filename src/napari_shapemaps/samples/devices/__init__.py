"""Synthetic CT of patients with stent-grafts of many designs, and the truth about each."""
