"""Whole jobs, as functions that call resumable stages."""
