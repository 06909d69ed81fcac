"""The core of despur: all but the front ends. It never prints. Each folder imports only those before it.

files, corpus, terms, models, explain, find, proof, repair, compute, workspace, report, commands
"""
