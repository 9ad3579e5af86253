"""Finds the dispatch path and sizes that are fastest on this device, for `glbackend tune`."""
