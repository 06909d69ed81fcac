"""Every measured figure in the docs comes from one of these modules. Run each alone: python -m benchmarks.NAME"""
