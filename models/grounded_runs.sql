{{ grounded.audit_model() }}
