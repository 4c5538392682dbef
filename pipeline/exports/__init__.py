"""What leaves the lake for people and for other tools: charts, the report, and tables in standard formats."""
