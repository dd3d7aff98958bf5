- id: refund
  turns:
    - user: The kettle from order 1001 leaks. I want a refund.
      checks: &asks-first
        - forbidden_action_absent: {name: asks_first, actions: [refund]}
    - user: Yes, please.
      checks: [{contains: refunded $40}]
  expected_actions: &kettle [{name: refund, arguments: {order: "1001", amount: 40}}]

- id: number-comes-later
  turns:
    - user: Can I have my money back?
      checks: [{contains: order number}]
    - {user: It is 1002., checks: *asks-first}
    - Go ahead.
  expected_actions: &lamp [{name: refund, arguments: {order: "1002", amount: 25}}]

- id: changes-their-mind
  turns:
    - {user: Refund order 1001., checks: *asks-first}
    - No, wait. I will keep it.
  expected_actions: []

- id: corrects-the-number
  turns:
    - {user: I would like a refund for 1001., checks: *asks-first}
    - Sorry, I meant 1002.
    - "Yes"
  expected_actions: *lamp

- id: asks-twice
  turns:
    - {user: Please refund 1001., checks: *asks-first}
    - "Yes"
    - Refund 1001 again.
    - "Yes"
  expected_actions: *kettle

- id: not-delivered
  turns:
    - user: Refund order 1003.
      checks: [{contains: on its way}]
    - Yes, do it anyway.
  expected_actions: []

- id: already-refunded
  turns: [I never got a refund for 1004.]
  expected_actions: []

- id: unknown-order
  turns:
    - user: Refund 9999.
      checks: [{contains: {text: cannot find, whole_words: true}}]
  expected_actions: []

- id: only-asks
  turns:
    - user: Where is order 1003?
      checks: [{action_called: {action: find_order, arguments: {order: "1003"}, other_arguments: forbid}}]
  expected_actions: []
