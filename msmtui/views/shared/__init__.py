"""Panels and controls that several views use."""
