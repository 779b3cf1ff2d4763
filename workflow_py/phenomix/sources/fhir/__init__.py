"""FHIR R4 bulk exports: lines of JSON, flattened into tables, which are then read as any hospital's are."""
