"""Families that are linear in fixed features."""
