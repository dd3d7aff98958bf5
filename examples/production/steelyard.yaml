# A suite that only watches production needs no cases and no system.
name: shop-assistant
checks:
  - contains: {name: resolved, text: "I can't help", negate: true}
  - regex: {name: links_to_help, pattern: 'help\.example\.com/\w+'}
  - no_secrets
  - contains_expected # a log has no expected answers, so `monitor` leaves this out
